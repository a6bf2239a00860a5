"""Draw figures for print. matplotlib is an extra, so this is imported only when a figure is asked for."""
