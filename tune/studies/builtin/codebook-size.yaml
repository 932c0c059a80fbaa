title: Codebook size
data: [multiwoz]
settings: {model: pcvae}
grid:
  codebook_size: [8, 128, 1024, 2048, 4096, 8192, default]
tables:
  Replies: [codewords_used, bleu, distinct_2, distinct_1, legacy_bleu_1, legacy_bleu_4]
  Likelihood and codes:
    [nll_bound, reconstruction, code_cost, code_perplexity, oracle_code_bleu, sampled_code_bleu]
pictures:
  sweep: {x: codebook_size, y: [bleu, distinct_2, codewords_used]}
  relevance-diversity: {x: distinct_2, y: [bleu]}
published:
  - source: PCVAE, Table 4
    data: MultiWOZ
    note: The paper does not say how it smooths BLEU or decodes. Its BLEU is nearest to the legacy columns above.
    header: [N_E, Codeword usage, BLEU-1, BLEU-4, Distinct-1, Distinct-2]
    rows:
      - [8, 8, "0.418", "0.202", "0.077", "0.514"]
      - [128, 79, "0.486", "0.231", "0.082", "0.527"]
      - [1024, 445, "0.534", "0.252", "0.086", "0.576"]
      - [2048, 879, "0.568", "0.261", "0.087", "0.583"]
      - [4096, 1206, "0.577", "0.275", "0.090", "0.601"]
      - [8192, 1471, "0.580", "0.277", "0.091", "0.605"]
