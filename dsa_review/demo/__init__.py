"""A simulated wafer and simulated labelers, since the paper's images are private."""
