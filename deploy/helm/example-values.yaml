settings:
  name: reviews
  classes: [keep, return]
  budget: [500/day, 1000000]
  cost_per_answer: 0.08
  max_pending: 200
  id_field: review_id
  views:
    title: [summary]
    body: [text, stars, customer.country]
  kafka:
    bootstrap_servers: kafka:9092
    events_topic: reviews
