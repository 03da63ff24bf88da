"""SatFormer: its two parts, its three sizes, and the same parts inside a pretrained ViT."""
