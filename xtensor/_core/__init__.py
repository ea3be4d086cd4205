"""The Array object and the call path, in C++, and the registry of devices."""
