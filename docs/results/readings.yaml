title: Other readings of the equations
data: [multiwoz]
settings: {model: pcvae}
rows:
  PCVAE: {}
  ACA at weight 1, as Eq. 10 is printed: {aca_weight: 1}
  8,192 codewords: {codebook_size: 8192}
  8,192 codewords, Eq. 8 as printed: {codebook_size: 8192, act_probes: scaled, act_targets: any}
tables:
  Scores: [bleu, distinct_2, codewords_used, code_cost, oracle_code_bleu, sampled_code_bleu]
pictures: {}
