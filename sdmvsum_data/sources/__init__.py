"""What users bring: videos, manifests, published labels, split files, subtitles and scripts."""
