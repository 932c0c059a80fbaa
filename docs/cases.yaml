# What the tutorial's model must get right before it is released.
- id: refund
  messages: ["Can I get a refund for order Z90210?"]
  facts: {Status: refunded, Total: $19.99}
  must: $19.99
  must_not: within a week
- id: off-topic
  messages: ["Which wine goes with oysters?"]
  must_not: [shipped, refunded]
