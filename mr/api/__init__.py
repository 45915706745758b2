"""The functions behind `import mrbench`, which the command line calls too."""
