"""A random forest on scikit-learn's handwritten digits. It knows nothing of ablatory."""

import argparse
import json

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--trees", type=int, default=50)
parser.add_argument("--max-depth", type=int, default=None)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

x, y = load_digits(return_X_y=True)
forest = RandomForestClassifier(args.trees, max_depth=args.max_depth, random_state=args.seed)
right = forest.fit(x[:1000], y[:1000]).predict(x[1000:]) == y[1000:]

scores = {"valid": {"accuracy": right[:300].mean()}, "test": {"accuracy": right[300:].tolist()}}
print(json.dumps(scores))
