"""The tabs of an open run. A new tab is one `Tab` and one line of `screens.run.TABS`."""
