"""What a model is made of: a system prior, an input prior and a noise model."""
