"""The logic and the panel of the VirtualEndoscopy module."""
