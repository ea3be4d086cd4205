"""The file formats of checkpoints.

A reader takes a seekable binary file and a device. What is wrong with the file it raises as a
ValueError, to which `nn.load` adds the path.
"""
