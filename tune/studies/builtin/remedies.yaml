title: Remedies for codebook collapse
data: [multiwoz]
rows:  # all keep ACA
  Standard: {model: pcvae-aca}
  Random restart: {model: pcvae-restart}
  PBT: {model: pcvae-aca, population: 4}
  ACT: {model: pcvae}
tables:
  Codebooks: [codewords_used, vq, quantisation_error, code_perplexity, bleu, distinct_2]
published:
  - source: PCVAE, Table 5
    data: MultiWOZ
    note: Its N_E is 8,192, and it does not say how the loss is reduced.
    header: ["", Codeword usage, Mean quantisation loss]
    rows:
      - [Standard, 559, "0.1521"]
      - [Random restart, 845, "0.1637"]
      - [PBT, 723, "0.1591"]
      - [ACT, 1471, "0.1382"]
