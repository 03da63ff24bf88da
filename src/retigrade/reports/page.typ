// The report's page. All its text comes as strings from pdf.py, and a string is never markup.
#let report = json(bytes(sys.inputs.page))

#let grey = luma(85)
#let rule = 0.4pt + luma(190)
#let colour-of(outcome) = (
  urgent: rgb("#b3121b"),
  refer: rgb("#a34a00"),
  no_refer: rgb("#1b6b34"),
).at(outcome, default: rgb("#3b4a63"))

#set document(title: report.title)
#set page(paper: "a4", margin: (x: 17mm, y: 15mm))
#set text(font: report.fonts, size: 9.5pt, lang: "en", region: "gb", hyphenate: false)
#set par(leading: 0.6em, spacing: 0.8em)
#set block(spacing: 3.6mm)

#let pairs(rows, columns) = table(
  columns: columns,
  stroke: (top: none, x: none, bottom: rule),
  inset: (left: 0pt, right: 2mm, y: 1.7mm),
  ..rows.map(((key, value)) => (text(fill: grey, key), value)).flatten(),
)

#let patient = {
  // A long id has no space at which its line could break.
  show regex("[!-~]{28,}"): long => long.text.clusters().chunks(12).map(array.join).join(sym.zws)
  pairs(report.patient, (27mm, 1fr, 27mm, 1fr))
}

#let banner = {
  let colour = colour-of(report.outcome)
  block(width: 100%, inset: 4mm, fill: colour.lighten(92%), stroke: (left: 3pt + colour), {
    par(text(size: 15pt, weight: "bold", fill: colour, report.decision))
    par(report.reason)
  })
}

#let eye-column(eye) = {
  block(below: 2mm, {
    text(size: 11.5pt, weight: "bold", eye.title)
    h(1fr)
    text(weight: "bold", fill: colour-of(eye.outcome), eye.decision)
  })
  let frame = block.with(width: 100%, height: if report.eyes.len() > 2 { 52mm } else { 76mm })
  if eye.picture == none {
    frame(fill: luma(240), below: 1mm, align(center + horizon, text(fill: grey, eye.blank)))
  } else {
    let picture = image(bytes(eye.picture), width: 100%, height: 100%, fit: "contain", alt: eye.title)
    frame(fill: black, below: 1mm, picture)
  }
  pairs(eye.rows, (27mm, 1fr))
  set text(size: 8.5pt)
  let swatch(colour) = box(circle(radius: 1.2mm, fill: rgb(colour), stroke: 0.3pt), baseline: 0.2mm)
  block(above: 2.2mm, grid(
    columns: (1fr, 1fr),
    row-gutter: 1.8mm,
    ..eye.legend.map(((colour, words)) => swatch(colour) + h(1.5mm) + words),
  ))
  block(above: 2mm, text(fill: grey, eye.note))
}

#let body = {
  grid(
    columns: (1fr, auto),
    align: (left + bottom, right + bottom),
    text(size: 18pt, weight: "bold", report.title),
    [#text(weight: "bold", report.status) \ #text(fill: grey, report.issued)],
  )
  block(above: 2.5mm, below: 1mm, line(length: 100%, stroke: 1pt))
  patient
  banner
  if report.eyes != () {
    block(above: 5mm, grid(
      columns: report.eyes.map(_ => 1fr),
      column-gutter: 6mm,
      ..report.eyes.map(eye-column),
    ))
    block(below: 2.2mm, text(weight: "bold")[Not assessed])
    list(..report.not_assessed)
  }
  pairs(report.footer, (27mm, 1fr))
  text(size: 8.5pt, fill: grey, report.notice)
}

// What is too long for the page is set wider, and scaled down until it fits.
#layout(room => {
  let zoom = 1.0
  let sized(zoom) = block(width: room.width / zoom, breakable: false, body)
  while measure(sized(zoom)).height * zoom > room.height { zoom *= 0.94 }
  let height = measure(sized(zoom)).height
  place(scale(zoom * 100%, origin: top + left, box(width: room.width / zoom, height: height, body)))
})
