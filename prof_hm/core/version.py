"""The release number."""

VERSION = "0.7.0"
