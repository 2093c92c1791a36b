"""Data that arrives over time: what to fetch, the archive of its versions, and what was known at a moment."""

from gtb_platform.stages.feeds.polling import FeedState, connect, refresh
from gtb_platform.stages.feeds.pruning import caches

__all__ = ["FeedState", "caches", "connect", "refresh"]
