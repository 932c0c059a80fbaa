title: Ablation
data: [cornell]
rows:  # named for what they keep
  PCVAE-None: {model: pcvae-none}
  PCVAE-VQ: {model: pcvae-vq}
  PCVAE-ACT: {model: pcvae-act}
  PCVAE-ACA: {model: pcvae-aca}
  PCVAE: {model: pcvae}
decodings: true
tables:
  Replies: [bleu, distinct_2, distinct_1, legacy_bleu_1, legacy_bleu_4]
  Likelihood and codes:
    [nll_bound, reconstruction, kl, code_cost, codewords_used, oracle_code_bleu, sampled_code_bleu]
published:
  - source: PCVAE, Table 2
    data: Cornell
    note: The paper does not say how it smooths BLEU or decodes. Its BLEU is nearest to the legacy columns above.
    header: ["", BLEU-1, BLEU-4, Distinct-1, Distinct-2]
    rows:
      - [PCVAE-None, "0.251", "0.107", "0.049", "0.307"]
      - [PCVAE-VQ, "0.243", "0.091", "0.046", "0.289"]
      - [PCVAE-ACT, "0.267", "0.118", "0.054", "0.322"]
      - [PCVAE-ACA, "0.311", "0.146", "0.059", "0.475"]
      - [PCVAE, "0.411", "0.202", "0.071", "0.661"]
