"""W&B as a view of the store. Nothing that goes wrong here costs a run or a table."""
