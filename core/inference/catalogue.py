"""The models that have a name, and where their files are. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from core.folders import data_folder

ASSETS = Path(__file__).parents[2] / "assets"
LITE_GRAPH = ASSETS / "lite.xml"
"""The int8 form of ``lite``, for the CPU. Its weights lie beside it, in a .bin file."""


@dataclass(frozen=True)
class Model:
    """A model that ``--model`` takes by name."""

    name: str
    label: str
    summary: str
    drive_id: str | None = None
    """The authors' file on Google Drive, for a model that is not embedded."""

    @property
    def path(self) -> Path:
        """Where its weights are, or belong."""
        if self.drive_id is None:
            return ASSETS / f"{self.name}.safetensors"
        return data_folder() / "models" / f"{self.name}.pth"

    @property
    def installed(self) -> bool:
        """Whether it can run without a download."""
        return self.path.is_file()

    @property
    def advice(self) -> str:
        """How to install it by hand."""
        if self.drive_id is None:
            return f"install the program again, to restore {self.path}"
        return f"save https://drive.google.com/file/d/{self.drive_id}/view as {self.path}"


MODELS = {
    model.name: model
    for model in (
        Model("lite", "Lite", "embedded; runs on any CPU"),
        Model("dla34", "DLA-34", "published, COCO AP 67.0", "1AFsD619kxt90lBp5bDhqDtOAAm1O_li_"),
        Model(
            "hrnet-w32", "HRNet-W32", "published, COCO AP 68.6", "1mzGuVczYBzE0B1zsRFL_FMNJEcW4Cr-B"
        ),
        Model(
            "hrnet-w48", "HRNet-W48", "published, COCO AP 71.0", "147GwtZ4Ht3xQkVIbPJDRtVNhAQeL1rPB"
        ),
        Model("dpm", "Deformable parts", "embedded; boxes and part centers, no joints"),
    )
}
