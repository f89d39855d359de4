"""A Hydra source for the user's config folders, whose files get the care that study files do."""

from pathlib import Path

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from ablatory.config.yaml_text import naming, read_yaml_text


class OwnFiles(FileConfigSource):
    """Hydra's own reads UTF-8 alone, and misses a `# @package` line that follows a BOM."""

    @staticmethod
    def scheme() -> str:
        return "ablatory-file"

    @classmethod
    def address(cls, folder: Path) -> str:
        SourcesRegistry.instance().register(cls)
        return f"{cls.scheme()}://{folder}"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path, self._normalize_file_name(config_path))
        if not file.is_file():
            return super().load_config(config_path)  # which says so in Hydra's way
        text = read_yaml_text(file)
        with naming(file):
            config = OmegaConf.create(text)
        return ConfigResult(self.provider, self.full_path(), config, self._get_header_dict(text))
