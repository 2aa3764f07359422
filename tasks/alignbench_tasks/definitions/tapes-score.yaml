format_version: 1
kind: score
summary: Find each note of a Chopin étude in three recordings at 4,410 Hz and 8 bits. This is development data.
dataset: vienna-tapes
require_score_file: true
entrants:
  - chroma-score
  - hmm-refine
  - note-align
  - onset-dtw
  - synctoolbox-score
  - {name: parangonar, params: {onset_extractor: spectral_rise}}
