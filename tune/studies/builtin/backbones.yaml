title: Prior context on a pretrained backbone
data: [multiwoz]
settings: {backbone: google/flan-t5-small}
rows:
  Without prior context: {model: seq2seq}
  With prior context: {model: pcvae}
decodings: true
tables:
  Replies: [bleu, distinct_2, distinct_1, meteor, mean_length]
  Likelihood and codes:
    [nll_bound, reconstruction, kl, code_cost, codewords_used, oracle_code_bleu, sampled_code_bleu]
