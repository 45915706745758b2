"""Documents as terminal text, Markdown, plots and HTML."""
