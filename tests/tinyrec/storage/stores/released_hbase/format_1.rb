create_namespace 'released'
table = create 'released:format_1.catalog', 'c'
table.put 'clicks', 'c:state', '{"version":1,"catalog":{"live_id":"20261226-045832-4949f5","generations":[{"id":"20261226-045832-4949f5","dataset":"clicks","format":1,"built_at":"2026-12-26T04:58:40Z","rows":{"items":3,"users":2},"summary":{"records":7,"clicks":7,"users":2,"items":4,"pairs":3,"days":2,"first_day":"2021-09-30","last_day":"2021-10-01","has_shops":true,"left_out":{},"other_events":[],"bad":{},"doubts":{},"clicks_on_other_days":0,"robots":{"days":0,"clicks":0,"busiest":[]},"degree_histogram":[{"lowest":1,"highest":1,"pairs":2},{"lowest":2,"highest":2,"pairs":1}],"hints":[]},"settings":{"log":{"click_events":["2","click","view","pv"],"anonymous_users":["","NA","null"],"columns":{},"timezone":"UTC","time_format":null,"encoding":null},"rules":{"window":3600,"timezone":"UTC","max_items_per_user":2000,"keep":50,"days":null,"until":null},"max_bad":0.05},"replaced":null}],"version":1},"holder":null,"renewals":1,"write_id":"843c61dfb563de49"}'
table = create 'released:format_1.clicks.20261226-045832-4949f5.items', 'p', 'r'
table.put '0752:3:D', 'p:head', "2\x003\x00A\x001\x003\x00B\x00"
table.put '0752:3:D', 'r:9999999997:00000001:3:A', '2'
table.put '0752:3:D', 'r:9999999998:00000002:3:B', '1'
table.put 'a267:3:B', 'p:head', "1\x003\x00A\x001\x003\x00D\x00"
table.put 'a267:3:B', 'r:9999999998:00000001:3:A', '1'
table.put 'a267:3:B', 'r:9999999998:00000002:3:D', '1'
table.put 'f3dd:3:A', 'p:head', "2\x003\x00D\x001\x003\x00B\x00"
table.put 'f3dd:3:A', 'r:9999999997:00000001:3:D', '2'
table.put 'f3dd:3:A', 'r:9999999998:00000002:3:B', '1'
table = create 'released:format_1.clicks.20261226-045832-4949f5.users', 'p', 'r'
table.put 'be0d:2', 'p:head', "1\x003\x00C\x001\x003\x00D\x001\x003\x00A\x00"
table.put 'be0d:2', 'r:9999999998:00000001:3:C', '1'
table.put 'be0d:2', 'r:9999999998:00000002:3:D', '1'
table.put 'be0d:2', 'r:9999999998:00000003:3:A', '1'
table.put 'efb7:1', 'p:head', "1\x003\x00C\x001\x003\x00D\x001\x003\x00B\x001\x003\x00A\x00"
table.put 'efb7:1', 'r:9999999998:00000001:3:C', '1'
table.put 'efb7:1', 'r:9999999998:00000002:3:D', '1'
table.put 'efb7:1', 'r:9999999998:00000003:3:B', '1'
table.put 'efb7:1', 'r:9999999998:00000004:3:A', '1'
