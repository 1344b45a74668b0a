// Elasticsearch's official JavaScript client, against the daemon whose URL is the argument.
const assert = require('node:assert/strict')
const { Client } = require('@elastic/elasticsearch')

async function main () {
  const client = new Client({ node: process.argv[2], compression: true })
  const index = 'shop'
  const products = Array.from({ length: 1200 }, (_, n) => ({ name: `kettle ${n % 2}`, n }))
  assert.equal(await client.indices.exists({ index }), false)
  const loaded = await client.helpers.bulk({
    datasource: products,
    onDocument: ({ n }) => ({ index: { _index: index, _id: `sku/${n}` } }),
    refreshOnCompletion: true
  })
  assert.equal(loaded.successful, products.length)
  assert.deepEqual((await client.get({ index, id: 'sku/7' }))._source, products[7])
  await assert.rejects(client.get({ index, id: 'none' }), { statusCode: 404 })

  const scrolled = []
  for await (const product of client.helpers.scrollDocuments({ index, size: 500, sort: 'n' })) {
    scrolled.push(product)
  }
  assert.deepEqual(scrolled, products)
  const query = { range: { n: { lt: 2 } } }
  const found = await client.helpers.search({ index, query })
  assert.deepEqual(found.map(product => product.n), [0, 1])
  const many = client.helpers.msearch()
  assert.deepEqual((await many.search({ index }, { query })).documents, products.slice(0, 2))
  many.stop()
  assert.equal((await client.deleteByQuery({ index, query, refresh: true })).deleted, 2)
  assert.equal((await client.count({ index })).count, 1198)
  await client.close()
}

main()
