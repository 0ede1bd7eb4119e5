"""The admin routes that load uploaded files of products and orders, and take a load back."""

from collections.abc import Callable
from dataclasses import dataclass

from tinyrec_app.servers.options import ServeOptions


@dataclass(frozen=True)
class UploadRoutes:
    options: ServeOptions
    on_change: Callable[[], None]
