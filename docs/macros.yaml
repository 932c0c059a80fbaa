# A new policy for the tutorial's model: refunds now take ten days.
banned: ["within a week"]
macros:
  - name: refund
    text: "Order {from_message} is refunded. The {Total} will reach you within ten days."
    replaces: ["Order {from_message} is refunded. The {Total} will reach you within a week."]
