const isDate = (text: string): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true

const time = /^T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/

interface Format {
  readonly fits: (text: string) => boolean
  /** What to ask for. */
  readonly wanted: string
}

/** The formats that the protocol allows in a form. */
export const formats: ReadonlyMap<unknown, Format> = new Map<unknown, Format>([
  [
    "email",
    {
      fits: (text) => /^[^\s@]+@[^\s@.]+(\.[^\s@.]+)+$/.test(text),
      wanted: "an email address, such as name@example.com"
    }
  ],
  [
    "uri",
    { fits: (text) => URL.canParse(text) && !/\s/.test(text), wanted: "an address, such as https://example.com" }
  ],
  ["date", { fits: isDate, wanted: "a date, such as 2030-01-31" }],
  [
    "date-time",
    {
      fits: (text) => isDate(text.slice(0, 10)) && time.test(text.slice(10)),
      wanted: "a date and time, such as 2030-01-31T09:00:00Z"
    }
  ]
])
