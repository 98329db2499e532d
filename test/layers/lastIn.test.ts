import { expect, it } from "vitest"
import { lastIn } from "../../src/services/lastIn.js"

it("looks only at what was added, and at everything if the list was changed", () => {
  let looks = 0
  const lastEven = lastIn(({ n }: { n: number }) => {
    looks++
    return n % 2 === 0
  })
  const items = [{ n: 2 }, { n: 3 }, { n: 5 }]
  expect(lastEven(items)).toEqual({ n: 2 })

  looks = 0
  items.push({ n: 7 })
  expect([lastEven(items), looks]).toEqual([{ n: 2 }, 1])
  items.push({ n: 8 }, { n: 9 })
  expect(lastEven(items)).toEqual({ n: 8 })
  items.splice(0, 6, { n: 1 })
  expect(lastEven(items)).toBeUndefined()
})
