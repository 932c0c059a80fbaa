title: Main comparison
data: [multiwoz, cornell]
rows:
  Seq2Seq: {model: seq2seq}
  CVAE: {model: cvae}
  kgCVAE: {model: kgcvae}
  SepaCVAE: {model: sepacvae}
  DCVAE: {model: dcvae}
  NEXUS: {model: nexus}
  PCVAE-literal: {model: pcvae-literal}
  PCVAE: {model: pcvae}
decodings: true
tables:
  Headline: [bleu, distinct_2, distinct_1, legacy_bleu_1, legacy_bleu_4, meteor]
  Relevance: [unvetted_bleu, embedding_average, embedding_greedy, embedding_extrema]
  Variety: [unique_trigrams, conditional_bigram_entropy, mean_length, dull_rate, self_chat_length]
  Several draws:
    [legacy_bleu_3_precision, legacy_bleu_3_recall, embedding_average_precision, embedding_average_recall]
  Likelihood and codes:
    [nll_bound, reconstruction, kl, code_cost, codewords_used, oracle_code_bleu, sampled_code_bleu]
published:
  - source: PCVAE, Table 1
    data: MultiWOZ
    note: &note The paper does not say how it smooths BLEU or decodes. Its BLEU is nearest to the legacy columns above.
    header: &header ["", BLEU-1, BLEU-4, Distinct-1, Distinct-2, METEOR]
    rows:
      - [Seq2Seq, "0.274", "0.130", "0.038", "0.130", "0.166"]
      - [CVAE, "0.402", "0.191", "0.075", "0.506", "0.243"]
      - [kgCVAE, "0.449", "0.205", "0.077", "0.513", "0.273"]
      - [SepaCVAE, "0.447", "0.203", "0.078", "0.529", "0.268"]
      - [DCVAE, "0.451", "0.214", "0.076", "0.511", "0.261"]
      - [PCVAE, "0.505", "0.241", "0.086", "0.557", "0.301"]
  - source: PCVAE, Table 1
    data: Cornell
    note: *note
    header: *header
    rows:
      - [Seq2Seq, "0.218", "0.094", "0.025", "0.108", "0.111"]
      - [CVAE, "0.248", "0.107", "0.048", "0.313", "0.126"]
      - [SepaCVAE, "0.278", "0.120", "0.050", "0.413", "0.135"]
      - [DCVAE, "0.265", "0.115", "0.052", "0.464", "0.142"]
      - [PCVAE, "0.411", "0.203", "0.071", "0.661", "0.207"]
