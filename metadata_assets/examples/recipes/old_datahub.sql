-- A small DataHub instance of an invented shop, in the table that DataHub itself uses.
CREATE TABLE metadata_aspect_v2 (
  urn TEXT NOT NULL,
  aspect TEXT NOT NULL,
  version INTEGER NOT NULL DEFAULT 0,
  metadata TEXT NOT NULL,
  systemmetadata TEXT,
  createdon TEXT NOT NULL,
  createdby TEXT NOT NULL DEFAULT 'urn:li:corpuser:datahub',
  createdfor TEXT,
  PRIMARY KEY (urn, aspect, version)
);
CREATE INDEX timeIndex ON metadata_aspect_v2 (createdon);

-- Teams, a tag and a glossary term.
INSERT INTO metadata_aspect_v2 (urn, aspect, createdon, metadata) VALUES
('urn:li:corpGroup:shop-platform', 'corpGroupInfo', '2026-03-01 09:00:00',
  '{"displayName":"Shop platform","admins":[],"members":[],"groups":[]}'),
('urn:li:corpGroup:finance', 'corpGroupInfo', '2026-03-01 09:00:00',
  '{"displayName":"Finance","admins":[],"members":[],"groups":[]}'),
('urn:li:corpGroup:marketing', 'corpGroupInfo', '2026-03-01 09:00:00',
  '{"displayName":"Marketing","admins":[],"members":[],"groups":[]}'),
('urn:li:tag:pii', 'tagProperties', '2026-03-01 09:00:00',
  '{"name":"pii","description":"Identifies a person."}'),
('urn:li:glossaryTerm:revenue', 'glossaryTermInfo', '2026-03-01 09:00:00',
  '{"name":"Revenue","definition":"Payments received, before refunds.","termSource":"INTERNAL"}');

-- The shop database, in SQL Server.
INSERT INTO metadata_aspect_v2 (urn, aspect, createdon, metadata) VALUES
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.customers,PROD)', 'status', '2026-03-02 06:30:00',
  '{"removed":false}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.customers,PROD)', 'subTypes', '2026-03-02 06:30:00',
  '{"typeNames":["Table"]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.customers,PROD)', 'datasetProperties', '2026-03-02 06:30:00',
  '{"name":"customers","description":"One row for each registered customer."}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.customers,PROD)', 'ownership', '2026-03-02 06:30:00',
  '{"owners":[{"owner":"urn:li:corpGroup:shop-platform","type":"TECHNICAL_OWNER"}]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.customers,PROD)', 'schemaMetadata', '2026-03-02 06:30:00',
  '{"schemaName":"shopdb.dbo.customers","platform":"urn:li:dataPlatform:mssql","version":0,"hash":"","platformSchema":{"com.linkedin.schema.OtherSchema":{"rawSchema":""}},"fields":[{"fieldPath":"customer_id","nativeDataType":"int","type":{"type":{"com.linkedin.schema.NumberType":{}}},"isPartOfKey":true},{"fieldPath":"name","nativeDataType":"nvarchar(200)","type":{"type":{"com.linkedin.schema.StringType":{}}},"globalTags":{"tags":[{"tag":"urn:li:tag:pii"}]}},{"fieldPath":"email","nativeDataType":"nvarchar(320)","type":{"type":{"com.linkedin.schema.StringType":{}}},"globalTags":{"tags":[{"tag":"urn:li:tag:pii"}]}},{"fieldPath":"country","nativeDataType":"char(2)","type":{"type":{"com.linkedin.schema.StringType":{}}}},{"fieldPath":"created_at","nativeDataType":"datetime2","type":{"type":{"com.linkedin.schema.TimeType":{}}}}]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)', 'status', '2026-03-02 06:30:00',
  '{"removed":false}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)', 'subTypes', '2026-03-02 06:30:00',
  '{"typeNames":["Table"]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)', 'datasetProperties', '2026-03-02 06:30:00',
  '{"name":"orders","description":"One row for each order placed."}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)', 'ownership', '2026-03-02 06:30:00',
  '{"owners":[{"owner":"urn:li:corpGroup:shop-platform","type":"TECHNICAL_OWNER"}]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.orders,PROD)', 'schemaMetadata', '2026-03-02 06:30:00',
  '{"schemaName":"shopdb.dbo.orders","platform":"urn:li:dataPlatform:mssql","version":0,"hash":"","platformSchema":{"com.linkedin.schema.OtherSchema":{"rawSchema":""}},"fields":[{"fieldPath":"order_id","nativeDataType":"int","type":{"type":{"com.linkedin.schema.NumberType":{}}},"isPartOfKey":true},{"fieldPath":"customer_id","nativeDataType":"int","type":{"type":{"com.linkedin.schema.NumberType":{}}}},{"fieldPath":"ordered_at","nativeDataType":"datetime2","type":{"type":{"com.linkedin.schema.TimeType":{}}}},{"fieldPath":"status","nativeDataType":"varchar(20)","type":{"type":{"com.linkedin.schema.StringType":{}}}}]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.payments,PROD)', 'status', '2026-03-02 06:30:00',
  '{"removed":false}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.payments,PROD)', 'subTypes', '2026-03-02 06:30:00',
  '{"typeNames":["Table"]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.payments,PROD)', 'datasetProperties', '2026-03-02 06:30:00',
  '{"name":"payments","description":"One row for each payment towards an order."}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.payments,PROD)', 'ownership', '2026-03-02 06:30:00',
  '{"owners":[{"owner":"urn:li:corpGroup:shop-platform","type":"TECHNICAL_OWNER"}]}'),
('urn:li:dataset:(urn:li:dataPlatform:mssql,shopdb.dbo.payments,PROD)', 'schemaMetadata', '2026-03-02 06:30:00',
  '{"schemaName":"shopdb.dbo.payments","platform":"urn:li:dataPlatform:mssql","version":0,"hash":"","platformSchema":{"com.linkedin.schema.OtherSchema":{"rawSchema":""}},"fields":[{"fieldPath":"payment_id","nativeDataType":"int","type":{"type":{"com.linkedin.schema.NumberType":{}}},"isPartOfKey":true},{"fieldPath":"order_id","nativeDataType":"int","type":{"type":{"com.linkedin.schema.NumberType":{}}}},{"fieldPath":"amount_cents","nativeDataType":"bigint","type":{"type":{"com.linkedin.schema.NumberType":{}}}},{"fieldPath":"method","nativeDataType":"varchar(20)","type":{"type":{"com.linkedin.schema.StringType":{}}}}]}');

-- Looker, which reads the models that the dbt example builds in Databricks.
INSERT INTO metadata_aspect_v2 (urn, aspect, createdon, metadata) VALUES
('urn:li:chart:(looker,revenue_by_day)', 'status', '2026-03-09 14:15:00',
  '{"removed":false}'),
('urn:li:chart:(looker,revenue_by_day)', 'chartInfo', '2026-03-09 14:15:00',
  '{"title":"Revenue by day","description":"Daily revenue over the last quarter.","type":"LINE","lastModified":{"created":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"},"lastModified":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"}},"inputs":[{"string":"urn:li:dataset:(urn:li:dataPlatform:databricks,shop.analytics.daily_revenue,PROD)"}]}'),
('urn:li:chart:(looker,revenue_by_day)', 'ownership', '2026-03-09 14:15:00',
  '{"owners":[{"owner":"urn:li:corpGroup:finance","type":"BUSINESS_OWNER"}]}'),
('urn:li:chart:(looker,revenue_by_day)', 'glossaryTerms', '2026-03-09 14:15:00',
  '{"terms":[{"urn":"urn:li:glossaryTerm:revenue"}],"auditStamp":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"}}'),
('urn:li:chart:(looker,top_customers)', 'status', '2026-03-09 14:15:00',
  '{"removed":false}'),
('urn:li:chart:(looker,top_customers)', 'chartInfo', '2026-03-09 14:15:00',
  '{"title":"Top customers","description":"Customers ranked by lifetime value.","type":"BAR","lastModified":{"created":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"},"lastModified":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"}},"inputs":[{"string":"urn:li:dataset:(urn:li:dataPlatform:databricks,shop.analytics.customer_value,PROD)"}]}'),
('urn:li:chart:(looker,top_customers)', 'ownership', '2026-03-09 14:15:00',
  '{"owners":[{"owner":"urn:li:corpGroup:marketing","type":"BUSINESS_OWNER"}]}'),
('urn:li:dashboard:(looker,shop_overview)', 'status', '2026-03-09 14:15:00',
  '{"removed":false}'),
('urn:li:dashboard:(looker,shop_overview)', 'dashboardInfo', '2026-03-09 14:15:00',
  '{"title":"Shop overview","description":"The weekly trading review.","charts":["urn:li:chart:(looker,revenue_by_day)","urn:li:chart:(looker,top_customers)"],"lastModified":{"created":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"},"lastModified":{"time":1772355600000,"actor":"urn:li:corpuser:datahub"}}}'),
('urn:li:dashboard:(looker,shop_overview)', 'ownership', '2026-03-09 14:15:00',
  '{"owners":[{"owner":"urn:li:corpGroup:finance","type":"BUSINESS_OWNER"}]}');

-- A secret, which a migration leaves behind.
INSERT INTO metadata_aspect_v2 (urn, aspect, createdon, metadata) VALUES
('urn:li:dataHubSecret:LOOKER_CLIENT_SECRET', 'dataHubSecretValue', '2026-03-09 14:20:00',
  '{"name":"LOOKER_CLIENT_SECRET","value":"not-a-real-secret"}');
