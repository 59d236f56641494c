"""The transcripts and subtitles that lie beside recordings."""
