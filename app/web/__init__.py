"""A rule base as an interview for people and an API for programs. It needs the extra `web`."""

from neurules.web.service import create_app

__all__ = ["create_app"]
