"""Videos and labels in, HDF5 shards out."""
