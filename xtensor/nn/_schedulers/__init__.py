"""The classes of `nn.optim.lr_scheduler`."""
