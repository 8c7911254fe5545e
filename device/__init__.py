"""The driver, and its transports to hardware."""
