"""Print 3,000 made-up reviews as CSV, for the tutorial. The labels are simulated."""

import csv
import random
import sys

THINGS = ["dress", "shirt", "coat", "skirt", "jumper", "jacket", "scarf", "blouse"]
QUALITIES = {
    "keep": "soft, lovely, flattering, well made, warm, elegant, comfortable, sturdy, a bargain, "
    "true to size, beautiful, light, smart, easy to wash, perfect, cosy, stylish, a delight",
    "return": "scratchy, too small, shapeless, flimsy, see-through, too long, faded, itchy, torn, "
    "overpriced, baggy, badly sewn, stiff, too tight, stained, dull, crooked, a letdown",
}
ASIDES = ["It came on Monday.", "I bought it for work.", "I usually take a medium.", ""]
REMARKS = ["The {thing} is {quality}.", "I found it {quality}.", "My sister calls it {quality}."]

rng = random.Random(0)


def quality(label):
    """Even a review of something that is kept has the odd complaint."""
    side = label if rng.random() < 0.85 else rng.choice(list(QUALITIES))
    return rng.choice(QUALITIES[side].split(", "))


writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["id", "summary", "text", "stars", "label"])
for number in range(1, 3001):
    label, thing = rng.choices(["keep", "return"], [7, 3])[0], rng.choice(THINGS)
    remarks = [r.format(thing=thing, quality=quality(label)) for r in rng.sample(REMARKS, 2)]
    stars = min(5, max(1, round(rng.gauss(3.8 if label == "keep" else 3, 1.2))))
    text = " ".join([*remarks, rng.choice(ASIDES)]).strip()
    writer.writerow([number, f"This {thing}: {quality(label)}", text, stars, label])
