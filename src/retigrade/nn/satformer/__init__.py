"""SatFormer: its two parts, its three sizes, the same parts inside a ViT or Swin, and rivals."""
