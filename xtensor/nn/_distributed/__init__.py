"""What `nn.distributed` is made of. Importing `job` alone starts nothing."""
