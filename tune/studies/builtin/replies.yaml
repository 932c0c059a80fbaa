title: Sample replies
data: [multiwoz, cornell]
seeds: 1
rows:
  Seq2Seq: {model: seq2seq}
  kgCVAE: {model: kgcvae}
  SepaCVAE: {model: sepacvae}
  DCVAE: {model: dcvae}
  PCVAE: {model: pcvae}
replies: true
tables:
  Scores: [bleu, distinct_2]
pictures: {}
published:
  - source: PCVAE, Table 3
    note: It shows the replies of kgCVAE, SepaCVAE, DCVAE and PCVAE to two other contexts.
