title: NEXUS's ratio of history to future
data: [dailydialog]
rows:  # with the future's weight at 1, the history's is the ratio
  NEXUS: {model: nexus, future_weight: 1}
grid:
  history_weight: [0.125, 0.25, 0.5, 1, 2, 4]
tables:
  Likelihood and replies: [nll_bound, reconstruction, kl, bleu, distinct_2, self_chat_length]
pictures:
  sweep: {x: history_weight, y: [reconstruction, kl, nll_bound]}
published:
  - source: NEXUS, Figure 3 of the supplement
    note: Its text puts the best ratio at about 0.5, on both of its datasets.
