"""What a trained model does with a sentence, and without its heads. These modules import torch."""
