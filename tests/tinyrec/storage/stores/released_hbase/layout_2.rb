begin; create_namespace 'released'; rescue StandardError; end
table = create 'released:layout_2.catalog', 'c'
table.put 'clicks', 'c:state', '{"version":1,"catalog":{"live_id":"20261230-072521-588d1f","generations":[{"id":"20261230-072521-588d1f","dataset":"clicks","format":1,"layout":2,"built_at":"2026-12-30T07:25:49Z","rows":{"items":3,"users":2},"summary":{"records":7,"clicks":7,"users":2,"items":4,"pairs":3,"days":2,"first_day":"2021-09-30","last_day":"2021-10-01","has_shops":true,"left_out":{},"other_events":[],"bad":{},"doubts":{},"clicks_on_other_days":0,"robots":{"days":0,"clicks":0,"busiest":[]},"degree_histogram":[{"lowest":1,"highest":1,"pairs":2},{"lowest":2,"highest":2,"pairs":1}],"hints":["The log looks like one day, from about 11:00 UTC, cut in two by midnight in UTC. Clicks on different days never count together: if the shop\'s day is another zone\'s, pass --timezone, such as Asia/Singapore."],"strategies":["degree"],"event_weights":{},"weighted_events":0,"session":null},"settings":{"log":{"click_events":["2","click","view","pv"],"anonymous_users":["","NA","null"],"columns":{},"timezone":"UTC","time_format":null,"encoding":null,"event_weights":{}},"rules":{"window":3600,"timezone":"UTC","max_items_per_user":2000,"keep":50,"days":null,"until":null,"strategies":["degree"]},"max_bad":0.05},"replaced":null,"largest_earlier":0}],"version":1},"holder":null,"renewals":7,"write_id":"aa1e96cc08b180ab"}'
table = create 'released:layout_2.clicks.20261230-072521-588d1f.items', 'p', 'r'
table.put '0752:3:D', 'p:head', "2\x003\x00A\x001\x003\x00B\x00"
table.put '0752:3:D', 'p:sum', '5d74b41f00000000'
table.put '0752:3:D', 'r:9999999997:00000001:3:A', '2'
table.put '0752:3:D', 'r:9999999998:00000002:3:B', '1'
table.put 'a267:3:B', 'p:head', "1\x003\x00A\x001\x003\x00D\x00"
table.put 'a267:3:B', 'p:sum', '4cae929500000000'
table.put 'a267:3:B', 'r:9999999998:00000001:3:A', '1'
table.put 'a267:3:B', 'r:9999999998:00000002:3:D', '1'
table.put 'f3dd:3:A', 'p:head', "2\x003\x00D\x001\x003\x00B\x00"
table.put 'f3dd:3:A', 'p:sum', '2691437400000000'
table.put 'f3dd:3:A', 'r:9999999997:00000001:3:D', '2'
table.put 'f3dd:3:A', 'r:9999999998:00000002:3:B', '1'
table = create 'released:layout_2.clicks.20261230-072521-588d1f.users', 'p', 'r'
table.put 'be0d:2', 'p:head', "1\x003\x00C\x001\x003\x00D\x001\x003\x00A\x00"
table.put 'be0d:2', 'p:sum', '9eeffb5600000000'
table.put 'be0d:2', 'r:9999999998:00000001:3:C', '1'
table.put 'be0d:2', 'r:9999999998:00000002:3:D', '1'
table.put 'be0d:2', 'r:9999999998:00000003:3:A', '1'
table.put 'efb7:1', 'p:head', "1\x003\x00C\x001\x003\x00D\x001\x003\x00B\x001\x003\x00A\x00"
table.put 'efb7:1', 'p:sum', '78fa205f00000000'
table.put 'efb7:1', 'r:9999999998:00000001:3:C', '1'
table.put 'efb7:1', 'r:9999999998:00000002:3:D', '1'
table.put 'efb7:1', 'r:9999999998:00000003:3:B', '1'
table.put 'efb7:1', 'r:9999999998:00000004:3:A', '1'
