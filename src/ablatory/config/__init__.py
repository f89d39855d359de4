"""From overrides and YAML files to one checked, frozen config."""
