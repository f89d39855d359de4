"""Decoders that write all positions at once. They differ in how they lay out their slots."""
