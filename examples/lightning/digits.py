"""A classifier of scikit-learn's handwritten digits. It knows nothing of ablatory."""

import lightning
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Digits(lightning.LightningDataModule):
    def __init__(self, batch_size: int):
        super().__init__()
        x, y = load_digits(return_X_y=True)
        self.images, self.labels = torch.tensor(x / 16).float(), torch.tensor(y)
        self.batch_size = batch_size

    def train_dataloader(self):
        return self._loader(slice(0, 1000), shuffle=True)

    def val_dataloader(self):
        return self._loader(slice(1000, 1300))

    def test_dataloader(self):
        return self._loader(slice(1300, None))

    def _loader(self, part, shuffle=False):
        pairs = TensorDataset(self.images[part], self.labels[part])
        return DataLoader(pairs, self.batch_size, shuffle=shuffle)


class Classifier(lightning.LightningModule):
    def __init__(self, width: int, depth: int, dropout: float, optimizer):
        super().__init__()
        layers, features = [], 64
        for _ in range(depth):
            layers += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(dropout)]
            features = width
        self.net, self.make_optimizer = nn.Sequential(*layers, nn.Linear(features, 10)), optimizer

    def training_step(self, batch):
        return self._step(batch, "train")

    def validation_step(self, batch):
        self._step(batch, "val")

    def test_step(self, batch):
        self._step(batch, "test")

    def configure_optimizers(self):
        return self.make_optimizer(self.parameters())

    def _step(self, batch, split):
        images, labels = batch
        logits = self.net(images)
        loss = nn.functional.cross_entropy(logits, labels)
        accuracy = (logits.argmax(1) == labels).float().mean()
        scores = {f"{split}/accuracy": accuracy, f"{split}/loss": loss}
        self.log_dict(scores, on_step=False, on_epoch=True, sync_dist=True)
        return loss
