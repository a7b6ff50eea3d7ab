"""The engines that run plans."""
