import type { ReactNode } from "react"

const paths = {
  plus: "M12 5v14M5 12h14",
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  bolt: "M13 3L5 13.5h6L10 21l9-11h-6.5z",
  server: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8h.01M7.5 16h.01",
  plug: "M9 3v5M15 3v5M6 8h12v4a6 6 0 01-12 0zM12 18v3",
  menu: "M4 7h16M4 12h16M4 17h16",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7",
  chevron: "M9 6l6 6-6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  image: "M4 5h16v14H4zM4 16l5-5 7 8M14 15l2-2 4 4M15.5 9h.01",
  contrast: "M12 4a8 8 0 100 16 8 8 0 000-16zM12 4v16M12 8h6.5M12 12h8M12 16h6.5",
  bell: "M6 17v-6a6 6 0 0112 0v6l1.5 1h-15zM10 21h4",
  filter: "M4 6h16M7 12h10M10 18h4",
  leave: "M10 5H5v14h5M10 12h10M16 8l4 4-4 4"
}

export type IconName = keyof typeof paths

export const Icon = ({ name }: { readonly name: IconName }): ReactNode => (
  <svg className={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
    <path d={paths[name]} />
  </svg>
)
