"""Snapshot tests of plans. pytest loads `plugin` by itself, wherever relbuilder is installed."""
