"""The records of Twitter's API v1.1, with their usual fields and hosts reserved for examples."""

_IMAGES = r"images.example.com\/profile_images\/%(id)s\/a1b2c3d4_normal.jpg"
_BACKGROUND = r"static.example.com\/images\/themes\/theme1\/bg.png"

USER = (
    '{"id":%(id)s,"id_str":"%(id)s","name":"%(name)s","screen_name":"%(name)s",'
    '"location":"Nowhere","url":null,"description":%(description)s,"translator_type":"none",'
    '"protected":false,"verified":false,"followers_count":412,"friends_count":377,'
    '"listed_count":6,"favourites_count":5210,"statuses_count":10483,'
    '"created_at":"Sat Jun 09 10:11:12 +0000 2012","utc_offset":null,"time_zone":null,'
    '"geo_enabled":false,"lang":null,"contributors_enabled":false,"is_translator":false,'
    '"profile_background_color":"C0DEED",'
    rf'"profile_background_image_url":"http:\/\/{_BACKGROUND}",'
    rf'"profile_background_image_url_https":"https:\/\/{_BACKGROUND}",'
    '"profile_background_tile":false,"profile_link_color":"1DA1F2",'
    '"profile_sidebar_border_color":"C0DEED","profile_sidebar_fill_color":"DDEEF6",'
    '"profile_text_color":"333333","profile_use_background_image":true,'
    rf'"profile_image_url":"http:\/\/{_IMAGES}","profile_image_url_https":"https:\/\/{_IMAGES}",'
    r'"profile_banner_url":"https:\/\/images.example.com\/profile_banners\/%(id)s\/1500000000",'
    '"default_profile":true,"default_profile_image":false,"following":null,'
    '"follow_request_sent":null,"notifications":null}'
)

TWEET = (
    '{"created_at":"%(created_at)s","id":%(id)s,"id_str":"%(id)s","text":"%(text)s",'
    r'"source":"\u003ca href=\"https:\/\/app.example.com\" rel=\"nofollow\"\u003e'
    r'Example App\u003c\/a\u003e",'
    '"truncated":false,"in_reply_to_status_id":null,"in_reply_to_status_id_str":null,'
    '"in_reply_to_user_id":%(reply_to)s,"in_reply_to_user_id_str":%(reply_to_str)s,'
    '"in_reply_to_screen_name":null,"user":%(user)s,"geo":null,"coordinates":null,"place":null,'
    '"contributors":null,%(original)s"is_quote_status":false,"quote_count":0,"reply_count":0,'
    '"retweet_count":0,"favorite_count":0,"entities":{"hashtags":[%(hashtags)s],'
    r'"urls":[{"url":"https:\/\/example.com\/a1B2c3D4e5",'
    r'"expanded_url":"https:\/\/shop.example.com\/products\/%(id)s",'
    r'"display_url":"shop.example.com\/products\/\u2026","indices":[83,106]}],'
    '"user_mentions":[],"symbols":[]},"favorited":false,"retweeted":false,'
    '"possibly_sensitive":false,"filter_level":"low","lang":"%(lang)s"}'
)

DELETE_NOTICE = (
    '{"delete":{"status":{"id":%(id)s,"id_str":"%(id)s","user_id":%(user)s,'
    '"user_id_str":"%(user)s"}}}\r\n'
)
