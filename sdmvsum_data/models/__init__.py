"""Pretrained models: finding, converting and running them. Importing these modules is slow."""
