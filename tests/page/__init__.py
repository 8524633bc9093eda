"""The live page in Chromium, against real servers. As a package, its tests share one browser."""
