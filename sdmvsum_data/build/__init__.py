"""A build without its orchestration: plan the shards, compute each, publish them together."""
