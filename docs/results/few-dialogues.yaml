title: A GRU or a pretrained backbone, with 1,000 training dialogues
data: [multiwoz-1000]
seeds: 1
evaluation: {limit: 1500, full: false}
rows:
  GRU without prior context:
    {model: seq2seq, preset: small, gru_layers: 1, max_steps: 1000, validate_every: 250}
  GRU with prior context:
    {model: pcvae, preset: small, gru_layers: 1, max_steps: 1000, validate_every: 250}
  GRU with prior context, 3,000 steps:
    {model: pcvae, preset: small, gru_layers: 1, max_steps: 3000, validate_every: 250}
  Flan-T5-small without prior context:
    {model: seq2seq, backbone: google/flan-t5-small, backbone_dropout: 0, max_steps: 250, candidates: 8}
  Flan-T5-small with prior context:
    {model: pcvae, backbone: google/flan-t5-small, backbone_dropout: 0, max_steps: 250}
tables:
  Replies: [bleu, distinct_2, distinct_1, meteor, mean_length]
  Codes: [code_cost, codewords_used, oracle_code_bleu, sampled_code_bleu]
pictures: {}
