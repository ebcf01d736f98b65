"""Starting processes, proving that they are ours, and ending them."""
