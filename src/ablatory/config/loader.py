"""Hydra's loader, with the user's config folders searched before the packaged one."""

import os
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from hydra import initialize_config_dir, version
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

from ablatory.config.places import packaged
from ablatory.config.yaml_text import naming, read_yaml_text

_own_dirs: ContextVar[Sequence[Path]] = ContextVar("own_dirs", default=())


def config_loader(own_dirs: Sequence[Path]) -> ConfigLoader:
    """Return a loader, and leave Hydra's global state as it was, since a caller may hold it."""
    for plugin in (OwnFiles, OwnFoldersFirst):
        Plugins.instance().register(plugin)
    base, token = version.VersionBase.instance(), _own_dirs.set(own_dirs)
    callers, GlobalHydra.instance().hydra = (GlobalHydra.instance().hydra, base.version_base), None
    try:
        with initialize_config_dir(str(packaged("conf")), version_base=None):
            return GlobalHydra.instance().config_loader()
    finally:
        GlobalHydra.instance().hydra, base.version_base = callers
        _own_dirs.reset(token)


class OwnFoldersFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in reversed(_own_dirs.get()):
            search_path.prepend("main", f"{OwnFiles.scheme()}://{folder}", SearchPathQuery("main"))


class OwnFiles(ConfigSource):
    """Reads as study files are read. Hydra takes UTF-8 alone, and misses a header after a BOM."""

    @staticmethod
    def scheme() -> str:
        return "ablatory-file"

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        found: list[str] = []
        for name in os.listdir(Path(self.path, config_path)):
            self._list_add_result(found, os.path.join(config_path, name), name, results_filter)
        return sorted(set(found))

    def load_config(self, config_path: str) -> ConfigResult:
        if not (file := self._file(config_path)).is_file():
            raise ConfigLoadError(f"Config not found : {file}")
        text = read_yaml_text(file)
        with naming(file):
            config = OmegaConf.create(text)
        return ConfigResult(self.provider, self.full_path(), config, self._get_header_dict(text))

    def _file(self, config_path: str) -> Path:
        return Path(self.path, self._normalize_file_name(config_path))
