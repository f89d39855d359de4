"""A user's LightningModule, fitted by a stock Trainer, as a run of one step."""
